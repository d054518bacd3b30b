export interface ExternalServerRow {
  name: string;
}
