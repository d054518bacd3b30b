import { textEnd } from "../../contract/cut.js";
import { type Refusal, type RefusalCode, refusal } from "../../contract/errors.js";

/** What skopeo, umoci and tar say, with what it means. The first that fits counts. */
const causes: [RegExp, RefusalCode, string][] = [
  [
    /no space left on device|disk quota exceeded|^tar: .*wrote only \d+ of/im,
    "workspace_disk_full",
    "The server's disk is full",
  ],
  [/^missing tool/m, "image_tools_missing", "Images need skopeo and umoci in /usr/bin or /usr/local/bin"],
  [/^not an image/m, "image_damaged", "The file is neither an OCI archive nor one that `docker save` wrote"],
  [/more than one image|expected 1 item/, "image_damaged", "The archive holds several images. Save only one"],
  [/digest did not match|digest mismatch|diffid mismatch|does not match/i, "image_damaged", "A digest is wrong"],
  [/unexpected EOF|unexpected end|size mismatch/i, "image_damaged", "The data was cut short"],
  [/toomanyrequests|too many requests/i, "registry_refused", "The registry limits how often it is asked"],
  [
    /manifest unknown|name unknown|: not found|StatusCode: 404|404 \(Not/i,
    "registry_refused",
    "The registry has no such image",
  ],
  [
    /unauthorized|authentication required|invalid username|denied:|is denied|40[13] \(|StatusCode: 40[13]/i,
    "registry_refused",
    "The registry wants other credentials, or has no such image",
  ],
  [
    /x509|HTTP response to HTTPS/,
    "registry_unreachable",
    "The registry's TLS is not trusted. To do without, pull with `--insecure`",
  ],
  [
    /pinging|dial tcp|connection re|proxyconnect|timeout|status.* 5\d\d/i,
    "registry_unreachable",
    "The registry does not answer",
  ],
  [/chown.*invalid argument/, "image_damaged", "A file's owner is above 65535, which no workspace has"],
];

export function explain(stderr: string): Refusal {
  const plain = stderr
    .replace(/^time="[^"]*" level=\w+ msg="(.*)"$/gm, "$1")
    .replace(/\\+"/g, '"')
    .replace(/\p{Cc}+/gu, " ")
    .trim();
  const said = textEnd(plain, 600);
  const [, code = "image_damaged", meaning = "The image cannot be read"] =
    causes.find(([pattern]) => pattern.test(stderr)) ?? [];
  return refusal(code, { detail: said ? `${meaning} (${said}).` : `${meaning}.` });
}
