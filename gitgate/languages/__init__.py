"""One module or package a language: blob in, facts out, and its resolution rules."""
