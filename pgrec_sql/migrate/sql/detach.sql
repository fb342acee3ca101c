PERFORM pgrec.detach(schema => {schema});
