import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const seed = Number(process.env.SEED ?? 1);

/** Fills a directory of the host's with a decoy. Anyone may change it, so that no permission is what protects it. */
export function layDecoy(outside) {
  mkdirSync(join(outside, "a"));
  for (const file of ["secret", "a/secret"]) writeFileSync(join(outside, file), "outside");
  for (const path of ["", "a", "secret", "a/secret"]) chmodSync(join(outside, path), 0o777);
}

/** Changes if anything there is written, made, removed or given away. */
export function stateOf(outside) {
  return ["", ...readdirSync(outside, { recursive: true })].sort().map((name) => {
    const stats = lstatSync(join(outside, name), { bigint: true });
    return `${name} ${stats.ino} ${stats.ctimeNs} ${stats.isFile() && readFileSync(join(outside, name))}`;
  });
}

/** Only the guest's root may read /vault, or write /shelf. */
export const guarded = {
  make: "mkdir -m 700 /vault; mkdir /shelf; printf vault >/vault/secret; printf shelf >/shelf/secret",
  state: "find /vault /shelf -printf '%p %i %C@ %s\\n'",
};

const script = String.raw`
  use POSIX "mkfifo";
  my ($seed, $arena, $outside, @targets) = @ARGV;
  srand $seed; umask 0; $| = 1;
  my @places = qw(a b secret a/a a/secret b/secret);
  sub put { sysopen my $file, $_[0], POSIX::O_WRONLY | POSIX::O_CREAT | POSIX::O_EXCL or return; print $file $_[1] }
  sub away { unlink $_[0] or rmdir $_[0] or rename $_[0], "/tmp/gone/" . $gone++ }
  mkdir "/tmp/gone";
  for (my $round = 0; ; $round++) {
    mkdir $outside; put "$outside/secret", "inside";
    # It never follows a link of its own, so what changes behind one was changed by the file server.
    my ($dir, $name) = $places[rand @places] =~ m{(?:(.*)/)?(.*)};
    my ($kind, $target) = (rand 10, $targets[rand @targets]);
    sysopen my $parent, "$arena/$dir" =~ s{/$}{}r, POSIX::O_RDONLY | POSIX::O_NONBLOCK | Fcntl::O_NOFOLLOW or next;
    -d $parent and chdir $parent or next;
    away $name;
    if ($kind < 5) { symlink $name eq "secret" ? "$target/secret" : $target, $name }
    elsif ($kind < 8) { mkdir $name }
    elsif ($kind < 9) { mkfifo $name, 0666 }
    else { put $name, "plain" }
    print "swapping\n" unless $said++;
    select undef, undef, undef, 0.001 if $round % 8 == 0;
  }`;

/**
 * The command with which a guest's root keeps replacing a, b and secret in `arena` with symlinks, directories, FIFOs and
 * files. The guest has a twin of `outside` at the same path, where a link that is followed rightly leads.
 */
export function swapper(arena, outside, serverPid) {
  const roots = ["", "../../../../../..", "/proc/1/root", "/proc/1/cwd/../..", "/proc/self/root", "/proc/self/cwd"];
  const ways = [...roots, `/proc/${serverPid}/root`, ...[3, 4, 5].map((fd) => `/proc/self/fd/${fd}/../../../..`)];
  const targets = [...ways.map((way) => way + outside), "/vault", "/shelf", "/proc/1/root/vault", "a"];
  return ["perl", "-MFcntl", "-e", script, String(seed), arena, outside, ...targets];
}
