import { useEffect, useState } from "react";
import { isLoopback } from "../../src/contract/settings.js";
import type { Device, PairingCode } from "../../src/sdk/index.js";
import { useServerInfo } from "../server/queries.js";
import { Button } from "../ui/button.js";
import { Snippet } from "../ui/copy.js";
import { Dialog } from "../ui/dialog.js";
import { Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";

interface Props extends PairingCode {
  /** The device that has used the code. */
  paired: Device | undefined;
  onClose(): void;
}

export function PairDialog({ code, expires_at_ms, paired, onClose }: Props) {
  const serverUrl = useServerInfo().data?.url;
  const { origin, hostname } = new URL((isLoopback(location.hostname) && serverUrl) || location.origin);
  const [expired, setExpired] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setExpired(true), expires_at_ms - Date.now());
    return () => clearTimeout(timer);
  }, [expires_at_ms]);
  return (
    <Dialog title="Pair a device" onClose={onClose}>
      {!paired && (
        <>
          <p>
            On the other device, open <code>{origin}/signin</code> or run <code>coppice login {origin}</code>, and type
            this code.
          </p>
          <div className="settings-code">
            <Snippet text={code} what="the code" />
          </div>
          {isLoopback(hostname) && (
            <Notice>
              <p>
                Only the server's machine reaches this address. For another, use a tunnel, or set{" "}
                <code>COPPICE_PUBLIC_URL</code>.
              </p>
            </Notice>
          )}
        </>
      )}
      <div role="status">
        {paired ? (
          <Notice tone="good">
            Paired <bdi>{paired.label || paired.device_id}</bdi>.
          </Notice>
        ) : expired ? (
          <Notice tone="warn">The code has expired. Close this, and pair again.</Notice>
        ) : (
          <p className="muted">
            It works once, and expires <Time at={expires_at_ms} />.
          </p>
        )}
      </div>
      <footer>
        <Button onClick={onClose}>Close</Button>
      </footer>
    </Dialog>
  );
}
