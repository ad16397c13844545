"""The paper's networks, and its ablation study."""
