"""One pipeline for each task: a tokenizer, its sessions, and what the task needs around them."""
