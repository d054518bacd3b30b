import "./images.css";
import { Page } from "../ui/page.js";
import { ImageList } from "./image-list.js";
import { TemplateLists } from "./template-lists.js";

export function ImagesPage() {
  return (
    <Page title="Images">
      <div className="stack images-lists">
        <ImageList />
        <TemplateLists />
      </div>
    </Page>
  );
}
