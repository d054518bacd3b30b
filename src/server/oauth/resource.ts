/** The one scope. What a connector may do is its role, which the person chooses. */
export const scope = "mcp";

export const resourceOf = (issuer: string) => `${issuer}/mcp`;

export const resourceMetadataPath = "/.well-known/oauth-protected-resource";

/** RFC 9728. */
export const resourceMetadata = (issuer: string) => ({
  resource: resourceOf(issuer),
  resource_name: "Coppice",
  authorization_servers: [issuer],
  scopes_supported: [scope],
  bearer_methods_supported: ["header"],
});

/** RFC 6750 gives no error code to a request that bore no token. */
export function challenge(issuer: string, boreToken: boolean): string {
  const where = `resource_metadata="${issuer}${resourceMetadataPath}/mcp", scope="${scope}"`;
  return `Bearer realm="coppice", ${boreToken ? 'error="invalid_token", ' : ""}${where}`;
}
