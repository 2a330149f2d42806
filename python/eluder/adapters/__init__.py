"""eluder's policies behind the interfaces of MABWiser, river and coba: a module for each."""
