import { useQuery } from "@tanstack/react-query";
import { useId } from "react";
import { client } from "../server/client.js";
import { Loaded } from "../ui/states.js";

/** The app keeps its own origin, which is never the dashboard's. It cannot navigate this tab, or block it by a dialog. */
const sandbox = "allow-scripts allow-same-origin allow-forms allow-popups allow-downloads";

async function entryTo(id: string, port: number) {
  const workspace = client.workspace(id);
  // Asked afresh, since exposing a port that has a link would change who can open it.
  const links = await workspace.ports();
  if (!links.some((link) => link.port === port)) await workspace.expose(port, { access: "private" });
  return workspace.linkEntry(port, { embedded: true });
}

export function Frame({ id, name, port }: { id: string; name: string; port: number }) {
  // An entry works once, so each frame has its own, and keeps it.
  const entry = useQuery({
    queryKey: ["entry", useId()],
    queryFn: () => entryTo(id, port),
    enabled: ({ state }) => !state.data,
    gcTime: 0,
  });
  return (
    <Loaded query={entry}>
      {({ url }) => <iframe title={`The app of ${name}`} src={url} sandbox={sandbox} referrerPolicy="no-referrer" />}
    </Loaded>
  );
}
