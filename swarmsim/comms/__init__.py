"""Who can talk to whom, and what they learn."""

from swarmsim.comms.channels import Beliefs, GossipChannel, NullChannel, belief
from swarmsim.comms.topology import DiskTopology, closure

__all__ = ["Beliefs", "DiskTopology", "GossipChannel", "NullChannel", "belief", "closure"]
