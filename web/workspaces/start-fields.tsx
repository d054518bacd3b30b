import { useId } from "react";
import { textStart } from "../../src/contract/cut.js";
import { templateKinds } from "../images/template-kinds.js";
import { useImages, useTemplates } from "../server/queries.js";
import { Field, Segments } from "../ui/field.js";
import { visible } from "../ui/visible.js";

export type Start = "host" | "image" | "template";

const hints: Record<Start, string> = {
  host: "The programs of the server's machine, unless the repository's dev container names an image.",
  image: "An OCI image. It takes the place of one that a dev container names.",
  template: "A prepared workspace, with its image, its files and its services.",
};

export function StartChoice({ value, onChange }: { value: Start; onChange(start: Start): void }) {
  return (
    <div className="field start-choice">
      <span aria-hidden>Start from</span>
      <Segments
        label="Start from"
        options={{ host: "Host", image: "Image", template: "Template" }}
        {...{ value, onChange }}
      />
      <p>{hints[value]}</p>
    </div>
  );
}

export function ImageField({ chosen }: { chosen: string | undefined }) {
  const list = useId();
  const { data = [] } = useImages();
  return (
    <>
      <Field
        label="Image"
        name="image"
        className="mono"
        required
        list={list}
        defaultValue={chosen}
        placeholder={data[0]?.name ?? "node:22"}
        hint="Choose one of yours, or type a reference, which is pulled first."
      />
      <datalist id={list}>
        {data.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

export function TemplateField({ chosen = "" }: { chosen: string | undefined }) {
  const query = useTemplates();
  const templates = query.data ?? [];
  const isEmpty = query.data?.length === 0;
  return (
    <Field
      label="Template"
      hint={isEmpty ? "There is none yet. Choose Save as template on a workspace's page." : query.error?.message}
    >
      {(attributes) => (
        <select {...attributes} name="template" required defaultValue={chosen}>
          <option value="">Choose one</option>
          {templateKinds
            .filter(({ has }) => templates.some(has))
            .map(({ title, has }) => (
              <optgroup key={title} label={title}>
                {templates.filter(has).map(({ name, description }) => (
                  <option key={name} value={name}>
                    {visible(description ? `${name}: ${textStart(description, 60)}` : name)}
                  </option>
                ))}
              </optgroup>
            ))}
        </select>
      )}
    </Field>
  );
}
