"""The pydantic models of the config's sections, and the documents generated from them."""
