// A migration operation that installs pgrec and attaches the model. Generate its script once:
//
//   pgrec sql > pgrec_install.sql
import { readFileSync } from "node:fs";
import { rawSql } from "@prisma/orm-postgres/migration";

const ATTACH_MODEL = `
  SELECT pgrec.attach('ratings', user_column => 'user_id', item_column => 'movie_id', rating_column => 'rating',
                      time_column => 'rated_at', item_table => 'movies')`;

export const installPgrec = rawSql({
  id: "install-pgrec",
  label: "Install pgrec",
  operationClass: "additive",
  target: { id: "postgres" },
  precheck: [],
  execute: [
    { description: "install pgrec", sql: readFileSync(new URL("pgrec_install.sql", import.meta.url), "utf8") },
    { description: "attach the model", sql: ATTACH_MODEL },
  ],
  postcheck: [],
});
