import type { Service, ServiceRequest } from "../contract/services.js";
import type { Transport } from "./transport.js";

/** A workspace's services: commands that start whenever it does, start again when they end, and pass to its forks. */
export class Services {
  constructor(
    private readonly transport: Transport,
    private readonly workspacePath: string,
  ) {}

  /** Adds the service, or replaces the one of that name, and starts it. Its command must stay in the foreground. */
  set(service: ServiceRequest): Promise<Service> {
    return this.one("", service);
  }

  async list(): Promise<Service[]> {
    return (await this.transport.json<{ services: Service[] }>(`${this.workspacePath}/services`)).services;
  }

  get(name: string): Promise<Service> {
    return this.one(`/${encodeURIComponent(name)}`);
  }

  restart(name: string): Promise<Service> {
    return this.one(`/${encodeURIComponent(name)}/restart`, {});
  }

  remove(name: string): Promise<Service> {
    return this.one(`/${encodeURIComponent(name)}/remove`, {});
  }

  private async one(path: string, body?: object): Promise<Service> {
    return (await this.transport.json<{ service: Service }>(`${this.workspacePath}/services${path}`, body)).service;
  }
}
