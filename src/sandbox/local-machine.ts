import { hostname } from "node:os";
import { Authority } from "./broker/authority.js";
import { Cgroups } from "./cgroups/cgroups.js";
import { hierarchiesIn } from "./cgroups/own-cgroups.js";
import { LocalDisks } from "./disks/disks.js";
import { Overlays } from "./disks/overlay.js";
import { readHostNetwork } from "./egress/host-network.js";
import { EgressProxy } from "./egress/proxy.js";
import { Launcher } from "./file-server/launcher.js";
import { LocalGuests } from "./guests/guests.js";
import { runtimeCommand } from "./guests/oci.js";
import { Grounds } from "./image/grounds.js";
import { HostImage } from "./image/host-image.js";
import { hasGuests, releaseIfUnused, whyOneId } from "./keeper.js";
import { type Identity, layoutOf } from "./layout.js";
import { allLimitations, oneUser, withoutCgroups } from "./limitations.js";
import type { Machine } from "./machine.js";
import { prepareNamespace } from "./namespace.js";
import { GuestNetwork } from "./network/guest-network.js";
import { GuestSockets } from "./network/guest-sockets.js";
import { LocalProcesses } from "./processes/processes.js";
import { SupervisorClient } from "./processes/supervisor-client.js";
import { findPrograms } from "./programs.js";

export interface LocalMachineOptions {
  home: string;
  identity: Identity;
  env: NodeJS.ProcessEnv;
  jobLogBytes: number;
  /** The directory of the built supervisor, socket thread and file server. */
  programsDir: URL;
  /** How long one turn of a file server may take. */
  stallSeconds?: number;
  /** Given to every command, besides those of the image. */
  variables?: Record<string, string>;
}

/** This machine, with the guests that an earlier server left running. Call it in the keeper's namespace. */
export async function openLocalMachine(options: LocalMachineOptions): Promise<Machine> {
  const { home, identity, env, programsDir } = options;
  const layout = layoutOf(home, identity.mode);
  const programs = findPrograms(env);
  const hostNetwork = readHostNetwork(env);
  const { usr, usrIsWritable } = await prepareNamespace(layout, identity, programs);

  const supervisor = new SupervisorClient(layout, new URL("supervisor.js", programsDir));
  const sockets = new GuestSockets(new URL("socket-thread.js", programsDir));
  const authority = await Authority.open(layout.authorityFile);
  const egress = new EgressProxy(hostNetwork, authority);
  const network = new GuestNetwork(sockets, egress, hostNetwork.loopbackPorts);
  const certificates = [...hostNetwork.certificates, authority.certificate];
  const { variables = {} } = options;
  const trusting = { ...hostNetwork, certificates };
  const image = new HostImage(layout, identity, trusting, env, variables);
  const grounds = new Grounds({ layout, identity, network: trusting, host: image, usr, variables });
  const overlays = new Overlays(layout, identity, usr);
  const cgroups = new Cgroups(hierarchiesIn(layout.cgroups));
  const launcher = new Launcher(
    layout,
    identity,
    programs,
    new URL("file-server.js", programsDir),
    options.stallSeconds,
  );
  const guests = new LocalGuests({
    layout,
    identity,
    programs,
    grounds,
    overlays,
    supervisor,
    network,
    cgroups,
    launcher,
  });
  const disks = new LocalDisks(layout, identity, grounds, (guest, work) => guests.whileFrozen(guest, work));
  const processes = new LocalProcesses({
    supervisor,
    findGuest: (id) => guests.find(id),
    identity,
    cgroups,
    runtime: runtimeCommand(programs, layout),
    logs: layout.jobs,
    lostAndFound: layout.lostAndFound,
    logBytes: options.jobLogBytes,
  });

  await disks.sweep();
  await Promise.all([supervisor.adopt().then(() => guests.adopt()), image.skeleton()]);
  if (guests.list().length === 0) await image.dropOutdated();

  return {
    node: hostname(),
    limitations: [
      ...(identity.idCount === 1 ? [`${oneUser} ${whyOneId(layout)}`] : []),
      ...[...(usrIsWritable ? [] : allLimitations(identity)), ...withoutCgroups(cgroups.unenforced)].map(
        ({ detail }) => detail,
      ),
    ],
    unenforced: cgroups.unenforced,
    disks,
    guests,
    processes,
    files: { call: (...args) => guests.callFiles(...args) },
    ports: network,
    egress,
    async close() {
      await guests.stopFileServers();
      await sockets.close();
      if (hasGuests(layout)) return;
      // Its answer to this is to end, which fails the call.
      await supervisor.call("exit", {}).catch(() => {});
      await releaseIfUnused(layout);
    },
  };
}
