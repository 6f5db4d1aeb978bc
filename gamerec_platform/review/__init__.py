"""`gamerec review`: a web app on loopback, in which a curator watches sessions and labels them."""
