#!/bin/sh
# Becomes systemd, in new mount, PID, network, UTS, IPC and cgroup namespaces. It can write only under $1, and has no
# units but the journal's.
set -eu
[ $$ = 1 ] || { echo "boot.sh must be PID 1 of a new namespace" >&2; exit 1; }
dir=$1
cd "$dir"
mkdir etc work var opt home tmp dev units

mount --bind "$dir" "$dir"
cd "$dir"
mount -t overlay -o "lowerdir=/etc,upperdir=$dir/etc,workdir=$dir/work" overlay /etc
for each in var opt home; do mount --bind $each /$each; done
for each in /run /etc/systemd; do mount -t tmpfs -o mode=755 tmpfs $each; done
mkdir /etc/systemd/system /var/lib

mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/stdin /dev/stdout /dev/stderr dev/
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount --rbind dev /dev

# A guest may mount /proc and /sys only while its parent namespace has each in full, somewhere.
mkdir /run/whole /run/whole/proc /run/whole/sys
mount -t proc proc /run/whole/proc
mount -t sysfs sysfs /run/whole/sys
mount --bind /run/whole/sys /sys
mount -o remount,bind,ro /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --bind -o ro /proc/sys /proc/sys
# Each network namespace has its own, and guests set theirs.
mount --bind /run/whole/proc/sys/net /proc/sys/net
mount -o remount,bind,ro /

for each in sysinit basic network-online sockets; do printf '[Unit]\nDefaultDependencies=no\n' >units/$each.target; done
printf '[Unit]\nWants=systemd-journald.socket\n' >units/multi-user.target
cp /lib/systemd/system/systemd-journald.socket units/
cat >units/systemd-journald.service <<END
[Unit]
DefaultDependencies=no
[Service]
ExecStart=/lib/systemd/systemd-journald
StandardOutput=null
END
printf '[Journal]\nReadKMsg=no\nAudit=\n' >/etc/systemd/journald.conf
echo 'dev:x:61235:61235::/home/dev:/bin/sh' >>/etc/passwd
install -d -m 700 -o 61235 -g 61235 /home/dev

exec env -i container=coppice-test TMPDIR="$dir/tmp" SYSTEMD_UNIT_PATH="/etc/systemd/system:$dir/units" \
  SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none \
  setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-audit_control \
  /lib/systemd/systemd --unit=multi-user.target
