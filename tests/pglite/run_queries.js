// Reads {setup, queries} as JSON from stdin, runs them in an in-memory PGlite, and prints each query's rows as JSON.
import { json } from "node:stream/consumers";
import { PGlite } from "@electric-sql/pglite";
import { intarray } from "@electric-sql/pglite/contrib/intarray";

const { setup, queries } = await json(process.stdin);
const db = await PGlite.create({ extensions: { intarray } });
try {
  for (const script of setup) await db.exec(script);
  const results = [];
  for (const query of queries) results.push((await db.query(query, [], { rowMode: "array" })).rows);
  console.log(JSON.stringify(results));
} catch (error) {
  console.error(error.message); // an uncaught error would print PGlite's minified source
  process.exitCode = 1;
} finally {
  await db.close();
}
