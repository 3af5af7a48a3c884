"""What to install so that the script does well today. A remedy is run before it is given."""
