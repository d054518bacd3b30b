import { stringifyExact } from "../../../src/contract/exact-json.js";
import { Snippet } from "../../ui/copy.js";
import { Problem } from "../../ui/states.js";
import { useImageUrl } from "../../ui/use-image-url.js";
import type { ToolResult } from "./rpc.js";
import { shown } from "./schema.js";

/** An SVG can hold scripts, and a blob has the dashboard's origin. */
const harmless = /^image\/(png|jpeg|gif|webp|avif)$/;

export function Result({ result: { content = [], structuredContent, isError } }: { result: ToolResult }) {
  const parts = content.length > 0 ? content : [{ type: "text", text: structuredContent ?? "The result is empty." }];
  return (
    <section className="stack" aria-label="Result">
      {parts.map((part, index) => {
        const key = `${index} ${part.type}`;
        if (part.type === "image" && harmless.test(shown(part.mimeType))) {
          return <Picture key={key} data={shown(part.data)} type={shown(part.mimeType)} />;
        }
        const text = part.type === "text" ? shown(part.text) : stringifyExact(part, 2);
        return isError ? (
          <Problem key={key} error={new Error(text)} />
        ) : (
          <Snippet key={key} text={text} what="the result" />
        );
      })}
    </section>
  );
}

function Picture({ data, type }: { data: string; type: string }) {
  const url = useImageUrl(data, type);
  if (url === null) return <Problem error={new Error("The tool's image is not in base64.")} />;
  return url && <img src={url} alt="What the tool returned" />;
}
