"""One entry function for each verb, which the CLI, the API, MCP and the hooks all call."""
