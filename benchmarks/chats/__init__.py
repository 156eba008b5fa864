"""A request on chats as a company has them, judged by plain transformers."""
