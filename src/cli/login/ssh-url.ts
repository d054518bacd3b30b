import { Failure } from "../failure.js";

/** No part can start with a dash, or hold what a shell would act on: ssh puts them into `ProxyCommand` as they are. */
const form = /^ssh:\/\/(?:(\w[\w.@+-]*)@)?(?:(\w[\w.-]*)|\[([\da-f]*:[\da-f:.]+)\])(?::(\d{1,5}))?\/?$/i;

/** The URL in one spelling, and the arguments that take ssh there. What the URL leaves out is left to ssh's config. */
export function parseSshUrl(text: string): { url: string; destination: string[] } {
  const [, user, name, address, port] = form.exec(text) ?? [];
  const host = name ?? address;
  if (!host || (port && (Number(port) < 1 || Number(port) > 65_535))) {
    throw new Failure(
      "invalid_usage",
      "That is not of the form ssh://[USER@]HOST[:PORT].",
      "Put any other option of ssh under a Host in ~/.ssh/config, and give that name. --remote-home names a home.",
    );
  }
  return {
    url: `ssh://${text.slice("ssh://".length).replace(/\/$/, "")}`,
    destination: [...(user ? ["-l", user] : []), ...(port ? ["-p", port] : []), "--", host],
  };
}
