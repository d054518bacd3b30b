import type { Duplex, Readable, Writable } from "node:stream";
import type { RefusalBody } from "../contract/errors.js";
import type { TerminalSize } from "../contract/gateway.js";
import type { Outcome } from "../contract/jobs.js";
import type { Fleet } from "./fleet.js";
import type { Egress } from "./policy.js";

/**
 * All that core knows of a machine. Only ids and streams cross it, never a host's paths or pids.
 *
 * A *layer* is an immutable set of changes to the files below it. A *guest* is one boot of a list of layers, with a
 * writable *draft* on top. The caller picks the guest's id, which is also the id of its draft and of the layer that
 * the draft becomes. So a caller that wrote the id down before booting can always find what the guest wrote.
 *
 * Guests and their jobs outlive the process that started them. Calls for one guest that change it (boot, stop,
 * capture, seal) must not overlap.
 */
export interface Machine {
  readonly node: string;
  /** What guests cannot do here, in words for people. */
  readonly limitations: string[];
  /** The limits that guests are not held to here. */
  readonly unenforced: (keyof Resources)[];
  readonly disks: Disks;
  readonly guests: Guests;
  readonly processes: Processes;
  readonly files: Files;
  readonly ports: Ports;
  readonly egress: Egress;
  /** Only where the machine is really many. */
  readonly fleet?: Fleet | undefined;
  /** Lets go of the machine. Guests run on; when there are none, nothing of Coppice is left running. */
  close(): Promise<void>;
}

export interface Below {
  image: string | null;
  layers: string[];
}

export interface Disks {
  /**
   * Turns a stopped guest's draft into the layer of the same id, durably. False when it wrote nothing, so that there
   * is no layer. Safe to repeat after a crash.
   */
  seal(guest: string): Promise<boolean>;
  /** Whether the guest has written anything. */
  hasChanges(guest: string): boolean | Promise<boolean>;
  /**
   * Copies a running guest's draft, as of one instant. Resolves to the layers that stand for it, bottom first: the new
   * `layer`, perhaps on that of an earlier capture, which `list` leaves out for as long as it may be built on.
   * A caller that may have missed a capture gives `onlyOn`: the one layer that it may build on, or null.
   */
  capture(guest: string, layer: string, onlyOn?: string | null): Promise<string[]>;
  /** Has the next captures build on no earlier ones. */
  forgetCaptures?(): void;
  /** Makes one layer that stands for several adjacent ones, given bottom first, on what lies `below` them. */
  merge(layers: string[], into: string, below: Below): Promise<void>;
  /** All that these layers, given bottom first, change in the image: an OCI layer's tar, with the guest's ids. */
  pack(layers: string[], image: string | null): AsyncIterable<Buffer>;
  /**
   * The same for one layer, against what lies `below` it, which for an image's own is nothing. An entry whose path is
   * too long for every machine to unpack is left out, and `onLeftOut` is called.
   */
  packLayer(layer: string, below: Below | null, onLeftOut: () => void): AsyncIterable<Buffer>;
  /**
   * Makes a layer from such a tar, which may be hostile. If it is refused, or fails at its very end, nothing is left.
   * Only one that `isOwn` keeps every set-id bit. Where guests have one id, a tar with other owners is refused with
   * `owners_unavailable`, unless `dropOwners` lets root have their files.
   */
  unpack(tar: AsyncIterable<Buffer>, layer: string, isOwn?: boolean, dropOwners?: boolean): Promise<void>;
  /**
   * Turns the tree at `unpackedImage` in a stopped guest's draft into a layer that guests can boot on, durably. If that
   * layer is there already, it stays as it is.
   */
  keepImage(guest: string, layer: string): Promise<void>;
  /** Deletes a layer, or a stopped guest's draft. */
  remove(id: string): Promise<void>;
  /** The bytes on disk of each layer or draft. A file that several have counts in the first. */
  sizes(ids: string[]): Promise<number[]>;
  /** Of the file system that holds them. */
  space(): { freeBytes: number; totalBytes: number };
  list(): Promise<{ layers: string[]; drafts: string[] }>;
  /** Those of these layers that are not there, or not whole. */
  missing(layers: string[]): string[];
  /** Like `remove`, but its files stay where a person can get at them. */
  setAside(id: string): Promise<void>;
  listSetAside(): string[];
  /** Whether a missing layer was set aside, or is a draft still. */
  canPutBack(layer: string): boolean;
  putBack(layer: string): Promise<void>;
  /** A number that is kept with the layers, by which an older database is known. 0 before the first is written. */
  readWatermark(of: WatermarkKind): Promise<number>;
  writeWatermark(of: WatermarkKind, mark: number): Promise<void>;
}

/** `work` rises with all that is acknowledged, and `access` only with a change to who may get in. */
export type WatermarkKind = "work" | "access";

/** The most that one guest may take. Null for no limit. */
export type Resources = Record<"memory_bytes" | "cpus" | "processes", number | null>;

/** Where `keepImage` looks. */
export const unpackedImage = "/image/rootfs";

/** What a guest's layers lie on, and how its jobs start unless they say otherwise. */
export interface Base {
  /** A layer from `keepImage`, or null for the host's own programs. */
  image: string | null;
  /** Null takes a variable away. */
  env: Record<string, string | null>;
  /** `USER[:GROUP]`, by names or numbers. Null for root. */
  user: string | null;
  workdir: string | null;
}

export interface Guests {
  /** How many user ids a guest has. With one, every job runs as root. */
  readonly idCount: number;
  /** Names the present state of the host image. */
  imageFingerprint(): string;
  /** `layers` are given bottom first. In a fleet, `node` is the one that has room reserved for it. */
  boot(guest: string, layers: string[], resources?: Resources, base?: Base, node?: string): Promise<void>;
  /** Changes a running guest's limits. */
  limit(guest: string, resources: Resources): Promise<void>;
  /** Ends every process. Jobs end with the cause `pause`, and are told the `reason`. Harmless when it does not run. */
  stop(guest: string, reason?: RefusalBody): Promise<void>;
  isRunning(guest: string): boolean;
  /** Whether nothing but init runs, and no call of `Files`, so that a stop and a boot would go unnoticed. */
  isIdle(guest: string): boolean | Promise<boolean>;
  /** A time, by `performance.now()`, since which it has been idle all along, and so has written nothing. */
  idleSince(guest: string): number | undefined;
  hasDirectory(guest: string, path: string): boolean | Promise<boolean>;
  /** The guests that run, those that an earlier process booted included. */
  list(): string[];
}

export interface JobSpec {
  id: string;
  guest: string;
  argv: string[];
  env: Record<string, string>;
  cwd?: string | undefined;
  /** What `cwd` is relative to, if the guest has it. */
  defaultCwd?: string | undefined;
  /** A user of the guest, by name or number. */
  user?: string | undefined;
  /** Run as root, with the variables of the guest's usual user, and that user's ids in `OWNER`. */
  onBehalf?: boolean | undefined;
  /** 0 for none. */
  timeoutMs: number;
  /** Text to find in its output, and what is logged in its place. */
  masks?: [string, string][] | undefined;
  /** When its main process ends, so does all that it started. */
  killsTree?: boolean;
}

/** A piece of output, or word that the log no longer holds a stretch of it. */
export type Output = { fd: 1 | 2; data: Buffer } | "gap";

/** What is typed and what is printed. Its output ends with its job, and destroying it hangs up. */
export interface Terminal extends Duplex {
  resize(size: TerminalSize): void;
}

export interface Processes {
  /** A program that cannot be started is an outcome too, with the reason on fd 2. */
  start(job: JobSpec): void;
  /** The same, with a pipe as its input, which closes when the job ends. Destroying it before its end kills the job. */
  startWithInput(job: JobSpec): Writable;
  /** The same, with a pipe for its output too. Only fd 2 is logged. */
  startPiped(job: JobSpec): { stdin: Writable; stdout: Readable };
  /** Starts a job whose standard streams are a new terminal. Nothing that it prints there is logged. */
  startOnTerminal(job: JobSpec, size: TerminalSize): Terminal;
  /** Resolves when the job has ended, however long ago. */
  wait(job: string): Promise<Outcome>;
  /** Whether it is certain that a job which was asked for at that time, of an earlier process, was never started. */
  neverStarted(job: string, askedAtMs: number): boolean;
  /** Adds to the `masks` of each job that the guest runs now. */
  mask(guest: string, masks: [string, string][]): Promise<void>;
  /** Kills the job's process and all that descend from it, after SIGTERM and `graceMs` if that is given. */
  cancel(job: string, graceMs?: number): Promise<void>;
  /** The output from its start to the job's end. A reader that falls a whole log behind holds the job back. */
  output(job: string, signal: AbortSignal): AsyncIterable<Output>;
  /** What the log holds now: all of it, or only some of its end. */
  written(job: string, part?: "end"): AsyncIterable<Output>;
  /** Gives an ended job, of another machine, the log that `written` gave there. */
  putLog(job: string, pieces: Output[]): Promise<void>;
  /** Deletes an ended job's log and outcome. */
  forget(job: string): Promise<void>;
  /** The same, but its output stays where a person can read it. */
  setAside(job: string): Promise<void>;
  /** The jobs that have a log. */
  list(): Promise<string[]>;
}

export interface FileCall {
  guest: string;
  /** An operation of `file-server/table.ts`. */
  name: string;
  args: unknown;
  /** As for a job. By default, the guest's usual user. */
  user?: string | undefined;
}

export type FileInput = AsyncIterable<Buffer> | Iterable<Buffer>;

export interface Files {
  /**
   * Runs an operation in the guest's file server. A capture, a stop and the end of this process each wait for the end of
   * a turn of its event loop. If `input` throws or `signal` aborts, the operation's input throws, and unless the
   * operation returns all the same, the call fails with that error. It settles only once the operation is over.
   */
  call(call: FileCall, input: FileInput | undefined, signal: AbortSignal): Promise<unknown>;
}

export interface Ports {
  /** A connection to a port on the guest's loopback, or undefined when nothing listens there. */
  dial(guest: string, port: number): Promise<Duplex | undefined>;
  /** Whether the port, in every guest, is a way out to the host. Such a port cannot be dialled. */
  isReserved(port: number): boolean;
  /** Where a guest's programs find its door, as `host:port`. The port is reserved. */
  readonly door: string;
  /** Hands over the connections that the guest makes to its door, until it stops. A second call changes nothing. */
  openDoor(guest: string, accept: (connection: Duplex) => void): Promise<void>;
}
