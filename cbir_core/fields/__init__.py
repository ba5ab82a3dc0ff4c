"""Fields on images: what files say, what people enter, and filters over both."""
