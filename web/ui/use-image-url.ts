import { useEffect, useState } from "react";

/** A URL for an image in base64, good while the view is shown. Null if the text is not base64. */
export function useImageUrl(base64: string, type: string): string | null | undefined {
  const [url, setUrl] = useState<string | null>();
  useEffect(() => {
    try {
      const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
      const made = URL.createObjectURL(new Blob([bytes], { type }));
      setUrl(made);
      return () => URL.revokeObjectURL(made);
    } catch {
      return setUrl(null);
    }
  }, [base64, type]);
  return url;
}
