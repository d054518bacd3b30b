import { useQuery } from "@tanstack/react-query";
import type { Action } from "../../src/sdk/index.js";
import { client } from "./client.js";

export const useServerInfo = () =>
  useQuery({ queryKey: ["server"], queryFn: () => client.info(), refetchInterval: 3000, staleTime: 3000 });

/** Whether the person who is signed in may do this. */
export const useMay = (action: Action) => useServerInfo().data?.actions.includes(action) ?? false;

export const useBalance = () =>
  useQuery({ queryKey: ["balance"], queryFn: () => client.balance(), refetchInterval: 5000 });

/** The millicredits that each workspace has used lately, by its id. */
export const useCosts = () =>
  useQuery({
    queryKey: ["costs"],
    queryFn: () => client.plans.usage({ days: 30 }),
    select: ({ workspaces }) => new Map(workspaces.map((row) => [row.workspace.id, row.used_millicredits])),
    refetchInterval: 10_000,
  });

/** Every workspace, with what it runs. The longer the list, the more seldom it is fetched. */
export const useOverview = () =>
  useQuery({
    queryKey: ["overview"],
    queryFn: () => client.overview(),
    staleTime: 500,
    refetchInterval: ({ state }) => Math.max(1000, 3 * (state.data?.length ?? 0)),
  });

export const useEstop = () =>
  useQuery({ queryKey: ["estop"], queryFn: () => client.plans.estop(), refetchInterval: 3000 });

export const useImages = () => useQuery({ queryKey: ["images"], queryFn: () => client.images.list() });

export const useTemplates = () => useQuery({ queryKey: ["templates"], queryFn: () => client.templates.list() });
