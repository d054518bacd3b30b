import type { Readable } from "node:stream";
import { DeleteObjectCommand, GetObjectCommand, paginateListObjectsV2, S3Client } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import type { Bucket } from "./bucket.js";

/** S3 takes 10,000 parts, so this allows an object of 312 GiB. */
const partSize = 32 * 2 ** 20;

/** `s3://BUCKET/PREFIX?endpoint=URL&region=NAME`. The keys are wherever the AWS SDK finds them. */
export function s3Bucket({ host: Bucket, pathname, searchParams }: URL): Bucket {
  const endpoint = searchParams.get("endpoint") ?? undefined;
  const client = new S3Client({
    endpoint,
    region: searchParams.get("region") ?? process.env.AWS_REGION ?? "us-east-1",
    forcePathStyle: endpoint !== undefined,
    followRegionRedirects: true,
    requestHandler: { connectionTimeout: 15_000, socketTimeout: 120_000 },
    // Not every store that speaks S3 knows the newer checksums. Each blob is checked against its name anyway.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
  });
  const prefix = decodeURIComponent(pathname).split("/").filter(Boolean);
  const at = (key: string) => ({ Bucket, Key: [...prefix, key].join("/") });
  return {
    async put(key, Body) {
      await new Upload({ client, params: { ...at(key), Body }, partSize, queueSize: 2 }).done();
    },
    get: async (key) => (await client.send(new GetObjectCommand(at(key)))).Body as Readable,
    async list(folder) {
      const Prefix = at(`${folder}/`).Key;
      const all = [];
      for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix, Delimiter: "/" })) {
        for (const { Key = "", Size = 0, LastModified } of Contents)
          all.push({ name: Key.slice(Prefix.length), bytes: Size, modifiedMs: LastModified?.getTime() ?? Date.now() });
      }
      return all;
    },
    remove: async (key) => void (await client.send(new DeleteObjectCommand(at(key)))),
  };
}
