"""Reading files into typed frames, and writing result files."""
