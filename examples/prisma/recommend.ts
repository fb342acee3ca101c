// node recommend.ts 1
import postgres from "@prisma/orm-postgres/runtime";
import { contractFromJson } from "@prisma/orm-postgres/static";
import type { Contract } from "./contract.d.ts";
import contractJson from "./contract.json" with { type: "json" };

await using db = postgres({ contract: contractFromJson<Contract>(contractJson), url: process.env.DATABASE_URL! });

const movieId = Number(process.argv[2]);
const count = 5;

// k is an int, and PostgreSQL does not narrow an argument implicitly. The cast lets Prisma send it as a bigint.
const plan = db.raw.sql`
  SELECT title, score FROM recommend(${movieId}::bigint, ${count}::int) JOIN movies ON id = item_id
  ORDER BY score DESC, id`
  .returnsRow({ title: "pg/text@1", score: "pg/float8@1" })
  .build();

for (const { title, score } of await db.query(plan)) console.log(score.toFixed(3), title);
