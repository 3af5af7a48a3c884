"""What every part needs from the host: stopping, progress, file locks and marked folders."""
