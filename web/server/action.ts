import { useMutation } from "@tanstack/react-query";
import { toast } from "../ui/toasts.js";
import { cache } from "./cache.js";

/**
 * A change on the server, after which every view is brought up to date. A string that `work` resolves to is shown as
 * news, and so is its failure, unless the caller shows that `inline`.
 */
export function useAction<Input = void, Result = unknown>(
  work: (input: Input) => Promise<Result>,
  { inline = false } = {},
) {
  return useMutation({
    mutationFn: work,
    onSuccess: (result) => typeof result === "string" && toast(result),
    onError: (error) => inline || toast(error),
    onSettled: () => void cache.invalidateQueries(),
  });
}
