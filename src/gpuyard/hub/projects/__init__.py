"""Projects: groups of people who share folders, images and a quota."""
