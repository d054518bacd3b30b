import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { Button } from "./button.js";
import { toast } from "./toasts.js";

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      toast(new Error("The browser refused the clipboard. Select the text, and copy it."));
    }
  }
  return <Button look="quiet" icon={copied ? Check : Copy} label={copied ? "Copied" : `Copy ${what}`} onClick={copy} />;
}

export function Snippet({ text, what = "the command" }: { text: string; what?: string }) {
  return (
    <div className="snippet">
      <pre>{text}</pre>
      <CopyButton text={text} what={what} />
    </div>
  );
}
