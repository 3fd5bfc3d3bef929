"""How a service looks rows up in its site's datasets: live, or in an indexed copy."""
