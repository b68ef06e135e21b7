"""What `Punctuator` is made of: finding words, labelling them, and writing the labels in."""
