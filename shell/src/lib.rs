extern crate merganser_bridge;
