"""Getting released skills to agents: as folders, or over MCP."""
