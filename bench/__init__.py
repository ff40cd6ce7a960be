"""Times gradwire beside PyTorch, at growing sizes and on more threads, and prints Markdown tables."""
