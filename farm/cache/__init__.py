"""What farm downloads and keeps: the layers of images, and the tools that fetch them."""
