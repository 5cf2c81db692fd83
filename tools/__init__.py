"""What builds the book and the class material. None of it is part of the library."""
