"""The steps by which `refocus` sharpens a ship and reads its motion."""
