"""Documents as literal pieces, and between them passages of prose that can be written anew."""
