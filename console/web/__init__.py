"""The pages. A view reads the request, calls one use case and renders."""
