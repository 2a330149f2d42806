"""Turns the user's arrays, frames and files into what the native code reads."""
