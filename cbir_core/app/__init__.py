"""What people use: the commands, the page, reports and watching. It is built on the public API alone."""
