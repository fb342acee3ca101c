SELECT quality.* FROM scope, pgrec.evaluate(k => {k}, schema => (model).schema, tenant => {tenant}) quality
