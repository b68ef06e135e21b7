"""What `Translator` does around its model, so that nothing in a text is lost."""
