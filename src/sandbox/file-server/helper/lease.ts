import { constants } from "node:os";
import { bind, errorCode } from "../../linux/libc.js";

const fcntl = bind<[number, number, number]>("fcntl", ["int", "int", "long"]);

const F_SETSIG = 10;
const F_SETLEASE = 1024;
const F_WRLCK = 1;
const tries = 4;
const nobody = new Int32Array(new SharedArrayBuffer(4));

/**
 * Makes whoever opens this file wait until it is closed here, so that no write falls between a look at it and its
 * replacement. Linux grants a lease only to the file's owner, and only while nobody else has it open.
 */
export function takeLease(fd: number): void {
  // The holder hears of each who waits, by default through SIGIO, which would end it. SIGURG is ignored.
  fcntl(fd, F_SETSIG, constants.signals.SIGURG);
  for (let left = tries; left > 0; left--) {
    try {
      fcntl(fd, F_SETLEASE, F_WRLCK);
      return;
    } catch (error) {
      if (errorCode(error) !== "EAGAIN") return;
      Atomics.wait(nobody, 0, 0, 1);
    }
  }
}
