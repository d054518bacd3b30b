import { useQuery } from "@tanstack/react-query";
import { client } from "./client.js";

/** Every account. For administrators. */
export const useUsers = () => useQuery({ queryKey: ["users"], queryFn: () => client.users.list() });
