"""What the end-to-end tests share. docs/testing.md describes how the parts fit."""
