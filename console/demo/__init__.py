"""Sample data and a stand-in platform, on sandbox gateways."""
