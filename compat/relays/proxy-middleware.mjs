import express from "express";
import { createProxyMiddleware } from "http-proxy-middleware";

const proxy = createProxyMiddleware({ target: process.env.SSE_CHAOS_URL, changeOrigin: true });
express().use(proxy).listen(Number(process.argv[2]), "127.0.0.1");
