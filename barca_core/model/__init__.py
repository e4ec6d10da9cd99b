"""The plain data that every layer and plugin shares."""
