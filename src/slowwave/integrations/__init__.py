"""Sleep inside other training frameworks."""
