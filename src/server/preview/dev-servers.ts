/**
 * Variables for every command in a workspace. Against DNS rebinding, Vite refuses a `Host` that it does not know.
 * It knows *.localhost, and has to be told of the preview domain.
 */
export function devServerVariables(previewDomain: string | undefined): Record<string, string> {
  return previewDomain ? { __VITE_ADDITIONAL_SERVER_ALLOWED_HOSTS: `.${previewDomain}` } : {};
}
