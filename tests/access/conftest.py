from tests.support.quick_hashes import quick_hashes  # noqa: F401
